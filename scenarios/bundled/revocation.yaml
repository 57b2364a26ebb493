description: How soon is a lying sender revoked on a highway, and is anyone honest revoked with it?
seed: 1
duration: 2 min

roads:
  highway: {length: 3 km}

rsus:
  count: 2

vehicles:
  - {name: car, count: 120, can: null}

beacons:
  detector: kinematic
  pseudonym_every: 1 min
  revocation: {quorum: 3}

attacks:
  - {kind: v2x.constant_position, target: car, share: 0.04, start: 20 s}
  - {kind: v2x.random_position_offset, target: car, share: 0.04, start: 40 s}
  - {kind: v2x.constant_speed_offset, target: car, share: 0.04, start: 60 s}
