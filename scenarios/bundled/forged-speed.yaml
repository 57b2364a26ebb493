description: A speed is forged on one car's bus. When does the car know, and when do its neighbours?
seed: 1
duration: 90 s

roads:
  grid: {columns: 4, rows: 3, block: 150 m}

vehicles:
  - name: car
    count: 16
    can: {beacon_speed: Engine.VehicleSpeed}

beacons:
  detector: kinematic
  revocation: {quorum: 3}

attacks:
  - {kind: can.spoof, target: car/0, start: 30 s, duration: 40 s, signal: Engine.VehicleSpeed, value: 120}
