extends: compact-training
description: The same car with the timing and payload planes, and attacks that IDs cannot show.
duration: 50 s

attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 4 s, every: 0.8 ms}
  - {kind: can.fuzzy, target: car, start: 8 s, duration: 4 s, every: 1.4 ms}
  - {kind: can.spoof, target: car, start: 14 s, duration: 4 s, every: 30 ms, signal: Engine.RPM, value: 6000}
  - {kind: can.spoof, target: car, start: 20 s, duration: 4 s, every: 30 ms, signal: Warnings.BlindSpot, value: 1}
  - {kind: can.replay, target: car, start: 26 s, duration: 4 s, every: 2.9 ms}
  - {kind: can.masquerade, target: car, start: 32 s, duration: 4 s, id: 0x366, data: "XX c0 5d XX XX XX XX"}
  - {kind: can.masquerade, target: car, start: 38 s, duration: 4 s, signal: Engine.VehicleSpeed, value: 140}
  - {kind: can.suspension, target: car, start: 44 s, duration: 4 s, id: 0x2B0}

can_training:
  image: plus
  channels: [16, 32, 32, 32, 64]
  unknown_head: true
  roaming: [masquerade, suspension]
  drive: 3 s
  shown: 140000
