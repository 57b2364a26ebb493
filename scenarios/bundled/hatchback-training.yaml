description: A car and attacks like the Survival Analysis data set's, for `train can`.
seed: 1
duration: 20 s

vehicles:
  - name: car
    can: {database: hatchback}

attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 4 s, every: 0.3 ms}
  - {kind: can.fuzzy, target: car, start: 8 s, duration: 4 s, every: 0.3 ms}
  - {kind: can.spoof, target: car, start: 14 s, duration: 4 s, every: 1 ms, id: 0x18E, data: "ff 00 ff 00 00 00 00 00"}
