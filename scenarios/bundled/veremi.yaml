# A data set like VeReMi Extension: 18,200 vehicles, of which 30% misbehave in 19 ways, and about
# 3.2 million messages. Write it out with `export RUN --format veremi-csv`.
# For the original's streets, pass --set 'roads={file: lust_nano.net.xml}'.
name: veremi
description: How do I get a labelled data set like VeReMi Extension, with all 19 misbehaviours?
seed: 1
duration: 620 min
tick: 1 s

roads:
  grid: {columns: 8, rows: 8, block: 195 m}

radio:
  power: 27 dBm

vehicles:
  - name: car
    count: 18200
    arrive_over: 615 min  # as busy as the original at rush hour; twice this jams its streets
    can: null

beacons:
  preset: veremi

attacks:
  - {kind: v2x.constant_position, target: car, share: 0.0158}
  - {kind: v2x.constant_position_offset, target: car, share: 0.0158}
  - {kind: v2x.random_position, target: car, share: 0.0158}
  - {kind: v2x.random_position_offset, target: car, share: 0.0158}
  - {kind: v2x.constant_speed, target: car, share: 0.0158}
  - {kind: v2x.constant_speed_offset, target: car, share: 0.0158}
  - {kind: v2x.random_speed, target: car, share: 0.0158}
  - {kind: v2x.random_speed_offset, target: car, share: 0.0158}
  - {kind: v2x.eventual_stop, target: car, share: 0.0158}
  - {kind: v2x.disruptive, target: car, share: 0.0158}
  - {kind: v2x.data_replay, target: car, share: 0.0158}
  - {kind: v2x.delayed, target: car, share: 0.0158}
  - {kind: v2x.dos, target: car, share: 0.0158}
  - {kind: v2x.dos_random, target: car, share: 0.0158}
  - {kind: v2x.dos_disruptive, target: car, share: 0.0158}
  - {kind: v2x.grid_sybil, target: car, share: 0.0158}
  - {kind: v2x.data_replay_sybil, target: car, share: 0.0158}
  - {kind: v2x.dos_random_sybil, target: car, share: 0.0158}
  - {kind: v2x.dos_disruptive_sybil, target: car, share: 0.0158}
