"""The uses that people can allow, and the conditions that follow from them, for other modules' queries."""

AUDIENCES = ("research", "public", "keypoints")

ALLOWING_ANY_USE = f"SELECT person FROM latest_consents WHERE {' OR '.join(AUDIENCES)}"

# Of a row of `sentences`: it has a reference that signers may be shown.
REFERENCED = f"""EXISTS (SELECT 1 FROM recordings shown
                         WHERE shown.id = reference AND +shown.person IN ({ALLOWING_ANY_USE}))"""
