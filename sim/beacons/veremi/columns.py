"""VeReMi's names for the columns of a table of messages."""

from sim.beacons.messages import STATE

VECTORS = ("pos", "spd", "acl", "hed")

IDENTITIES = {"sender": "vehicle", "senderPseudo": "pseudonym", "messageID": "message_id"}
CLAIMS = dict(zip((vector + axis for vector in VECTORS for axis in "xy"), STATE, strict=True))
CONFIDENCES = {f"{theirs}_n": f"{ours}_conf" for theirs, ours in CLAIMS.items()}
TRUTHS = {f"true_{theirs}": f"true_{ours}" for theirs, ours in CLAIMS.items()}

MEASURES = {"sendTime": "time_s", **CLAIMS}
EXTRAS = {**CONFIDENCES, **TRUTHS}

OWN_STATE, RECEIVED, GROUND_TRUTH = 2, 3, 4
"""The values of `type`."""

LARGEST_MEASURE = 9e9
"""Any time below it fits in 64 bits of nanoseconds, and no position or speed comes near."""
