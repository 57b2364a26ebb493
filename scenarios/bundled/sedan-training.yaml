# Remakes two bundled detectors, on simulated traffic only:
#   run-sim train can sedan-training --out sedan-unpruned.safetensors
#   run-sim prune sedan-unpruned.safetensors sedan-training --out sedan.safetensors
description: The recipe of the bundled `sedan` detector, for `train can` and `prune`.
seed: 1
duration: 30 s

vehicles:
  - name: car
    can: {database: sedan}

# The Car-Hacking data set's attacks, at its published rates.
attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 4 s, every: 0.3 ms}
  - {kind: can.fuzzy, target: car, start: 9 s, duration: 4 s, every: 0.5 ms}
  - {kind: can.spoof, target: car, start: 16 s, duration: 4 s, every: 1 ms, id: 0x316, data: "45 29 24 ff 29 24 00 ff"}
  - {kind: can.spoof, target: car, start: 23 s, duration: 4 s, every: 1 ms, id: 0x43F, data: "01 45 60 ff 6b 00 00 00"}

can_training:
  classes: [dos, fuzzy, spoof_rpm, spoof_gear]
  shown: 80000
  pruning: {tolerance: 0.0005, shown: 200000, iterations: 1}
