description: Which attacks slip past a detector that sees only IDs, but not one that sees timing and payloads?
seed: 1
duration: 50 s

vehicles:
  - {name: ids-only, can: {detector: sedan}}
  - {name: plus, can: {detector: sedan-plus}}

attacks:
  - &replay {kind: can.replay, target: ids-only, start: 10 s, duration: 4 s}
  - {<<: *replay, target: plus}
  - &silence {kind: can.suspension, target: ids-only, start: 22 s, duration: 4 s, message: Engine}
  - {<<: *silence, target: plus}
  - &mask {kind: can.masquerade, target: ids-only, start: 34 s, duration: 4 s, signal: Engine.RPM, value: 7000}
  - {<<: *mask, target: plus}
