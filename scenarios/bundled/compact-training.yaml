description: A car and attacks like the Attack & Defense Challenge's, for `train can`.
seed: 1
duration: 35 s

vehicles:
  - name: car
    can: {database: compact}

# The victims and rates are those seen in the challenge's preliminary round. Its spoofing is
# sparse: at most one frame in a window.
attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 4 s, every: 0.8 ms}
  - {kind: can.fuzzy, target: car, start: 8 s, duration: 4 s, every: 1.4 ms}
  - {kind: can.spoof, target: car, start: 14 s, duration: 4 s, every: 30 ms, signal: Engine.RPM, value: 6000}
  - {kind: can.spoof, target: car, start: 20 s, duration: 4 s, every: 30 ms, signal: Warnings.BlindSpot, value: 1}
  - {kind: can.replay, target: car, start: 26 s, duration: 4 s, every: 2.9 ms}

can_training:
  faintest: 1
  slower: 2
  loss: 0
  # Only the order of IDs gives a replay away.
  shuffle: 0
