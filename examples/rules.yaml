# For examples/stores.csv: add --rules examples/rules.yaml to the command that cleans it.
# docs/your-rules.md explains each entry.

# Always true: a zip has one city.
- trust: '[zip] -> city'

# Mostly true: two cities may share a name.
- check: '[city] -> region'

# One rule, whatever the rows say.
- trust: '[store_id = "S1370"] -> [sector = "Health"]'

# Store names may look alike.
- reject: spelling
  column: store

# Never change a score, or a sector that says N/A.
- keep: score
- keep: [N/A]
  column: sector
