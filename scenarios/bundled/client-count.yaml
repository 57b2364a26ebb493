description: >-
  What do more clients buy? The fleet, its data per client and its held-out senders are fixed;
  only the number of vehicles that train changes.
seed: 1
duration: 3 min

roads:
  grid: {columns: 21, rows: 21, block: 200 m}

rsus:
  count: 36

vehicles:
  - name: car
    count: 1000
    can: null

attacks:
  - {kind: v2x.constant_position, target: car, share: 0.06}
  - {kind: v2x.random_position, target: car, share: 0.06}
  - {kind: v2x.random_position_offset, target: car, share: 0.06}
  - {kind: v2x.constant_speed, target: car, share: 0.06}
  - {kind: v2x.random_speed, target: car, share: 0.06}

beacons:
  samples_kept: 512

learning:
  model: mlp-2hl
  clients: 40
  rounds: 8
  round_every: 20 s
  local_epochs: 2
  learning_rate: 0.003
