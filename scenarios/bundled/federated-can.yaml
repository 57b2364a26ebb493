name: federated-can
description: Can six cars of a model that has no CAN detector train one together, on the road?
seed: 1
duration: 90 s

roads:
  grid: {columns: 3, rows: 3, block: 150 m}

rsus:
  count: 4

vehicles:
  - name: car
    count: 6
    can: {database: hatchback, detector: null}

attacks:
  # Before the first round, every car meets each attack, which nothing detects yet.
  - {kind: can.dos, target: car, start: 1 s, duration: 2 s}
  - {kind: can.fuzzy, target: car, start: 4 s, duration: 2 s}
  - {kind: can.spoof, target: car, start: 7 s, duration: 2 s, id: 0x18E, data: "ff ff"}
  # After the last round they come again.
  - {kind: can.dos, target: car, start: 80 s, duration: 1 s}
  - {kind: can.fuzzy, target: car, start: 83 s, duration: 1 s}
  - {kind: can.spoof, target: car, start: 86 s, duration: 1 s, id: 0x18E, data: "ff ff"}

can_training:
  channels: [16, 16, 16, 16, 32]

learning:
  task: can
  rounds: 6
  round_every: 10 s
  local_epochs: 1
  learning_rate: 0.01
  final_learning_rate: 0.002
