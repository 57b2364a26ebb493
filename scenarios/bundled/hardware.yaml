description: With a verdict for every frame, which board keeps up with a flooded bus, and at what energy?
seed: 1
duration: 20 s

vehicles:
  - {name: zedboard, accelerator: fpga, can: &busy {shift: 1}}
  - {name: raspberry-pi, accelerator: cpu, can: *busy}
  - {name: orin-7w, accelerator: {device: gpu, mode: 7 W}, can: *busy}

attacks:
  - {kind: can.dos, target: zedboard, start: 10 s, duration: 5 s}
  - {kind: can.dos, target: raspberry-pi, start: 10 s, duration: 5 s}
  - {kind: can.dos, target: orin-7w, start: 10 s, duration: 5 s}
