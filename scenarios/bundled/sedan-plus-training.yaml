# Remakes the bundled `sedan-plus`, on simulated traffic only:
#   run-sim train can sedan-plus-training --out sedan-plus.safetensors
description: The recipe of the bundled `sedan-plus` detector, for `train can`.
seed: 1
duration: 50 s

vehicles:
  - name: car
    can: {database: sedan}

attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 4 s}
  - {kind: can.fuzzy, target: car, start: 8 s, duration: 4 s}
  - {kind: can.spoof, target: car, start: 14 s, duration: 4 s, id: 0x316, data: "XX XX 24 ff XX XX XX XX"}
  - {kind: can.spoof, target: car, start: 20 s, duration: 4 s, id: 0x43F, data: "01 45 XX XX XX XX XX XX", timing: behind}
  - {kind: can.replay, target: car, start: 26 s, duration: 4 s, every: 0.5 ms}
  - {kind: can.masquerade, target: car, start: 32 s, duration: 4 s, id: 0x316, data: "XX XX 24 ff XX XX XX XX"}
  - {kind: can.masquerade, target: car, start: 38 s, duration: 4 s, signal: Engine.VehicleSpeed, value: 140}
  - {kind: can.suspension, target: car, start: 44 s, duration: 4 s, id: 0x2B0}

can_training:
  image: plus
  channels: [16, 32, 32, 32, 64]
  unknown_head: true
  roaming: [spoof, masquerade, suspension]
  drive: 3 s
  # A frame that the logger misses looks just like one that was never sent.
  loss: 0
  shuffle: 0
  shown: 140000
