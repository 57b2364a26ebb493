# Compare with --set learning.schedule=rsu, or =async; `reproduce sparse-coverage` runs all three.
description: Three roadside units cover a tenth of a city. How soon does the fleet learn?
seed: 1
duration: 10 min
tick: 500 ms

roads:
  grid: {columns: 8, rows: 8, block: 200 m}

rsus:
  count: 3
  range: 150 m

vehicles:
  - name: car
    count: 80
    can: null

attacks:
  - {kind: v2x.constant_position, target: car, share: 0.1}
  - {kind: v2x.constant_position_offset, target: car, share: 0.1}
  - {kind: v2x.random_position, target: car, share: 0.1}
  - {kind: v2x.random_position_offset, target: car, share: 0.1}
  - {kind: v2x.constant_speed, target: car, share: 0.1}
  - {kind: v2x.constant_speed_offset, target: car, share: 0.1}
  - {kind: v2x.random_speed, target: car, share: 0.1}
  - {kind: v2x.random_speed_offset, target: car, share: 0.1}

learning:
  model: mlp-2hl
  features: kinematic
  rounds: 19
  round_every: 30 s
  buffer: 5
