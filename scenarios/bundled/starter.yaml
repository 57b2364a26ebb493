# A scenario is a fleet, its world and the attacks on it. Only `vehicles` is required.
# Quantities carry units, paths are relative to this file, and a bare name is a bundled thing.
# `run-sim list` shows those names, and `run-sim check FILE` says what will be simulated.
description: Is a flood on one car's bus noticed, and a lie in another's beacons?
seed: 1
duration: 1 min

roads:
  grid: {columns: 3, rows: 3, block: 200 m}
  # file: town.net.xml              # in place of the grid: a SUMO network or an .osm file

vehicles:
  - name: car
    count: 10
    accelerator: fpga               # or cpu, gpu, or a device file
    can:
      database: sedan               # or your own: my-car.dbc
      # capture: drive.log          # a log of the real bus gives IDs, periods and payloads
      detector: sedan               # for another car: rules, or a model from `run-sim train can`

beacons:
  detector: kinematic

# A target is a group, or one vehicle as group/index. `share` picks a part of it.
attacks:
  - {kind: can.dos, target: car/0, start: 10 s, duration: 5 s}
  - {kind: v2x.random_position, target: car, share: 0.2, start: 20 s}
  # - {kind: can.spoof, target: car/1, start: 30 s, signal: Engine.VehicleSpeed, value: 140}

# To have the fleet train its beacon detector federatedly:
# learning:
#   rounds: 2
#   round_every: 20 s
