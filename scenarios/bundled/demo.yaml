description: Twenty cars meet four attacks. What do they notice, and how fast does the fleet learn?
seed: 1
duration: 2 min

roads:
  grid: {columns: 5, rows: 4, block: 200 m}

rsus:
  count: 4
  range: 220 m

vehicles:
  - name: car
    count: 20
    accelerator: fpga
    can: {database: sedan, detector: sedan}

attacks:
  - {kind: can.dos, target: car/1, start: 20 s, duration: 5 s}
  - {kind: can.spoof, target: car/2, start: 50 s, duration: 15 s, signal: Engine.RPM, value: 6000}
  - {kind: v2x.random_position, target: car, share: 0.15}
  - {kind: v2x.constant_speed, target: car, share: 0.15}

learning:
  model: lstm-3l
  rounds: 5
  round_every: 20 s
  local_epochs: 3
