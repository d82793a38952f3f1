# Settings for --config. Flags override them, and docs/running.md explains each one.
# Remove the # in front of a setting to use it.

# key: id
# columns: [city, state]
# exclude: [comment]
# where: "day = '2024-05-01'"
# by: tenant
# rules: rules.yaml
# corrections: corrected.csv
# reference: [dims/customers]
# quarantine: true
# metrics_table: ops.garf_metrics
# table_name: orders
# run_id: nightly-2025-01-31
# min_probability: 0.95
# normalize: false
# seed: 7
# sample_rows: 100000
# training_seconds: 300
# max_rounds: 6
# trainer: horovod
# workers: 4
# checkpoints: /shared/checkpoints
# scratch: /shared/scratch
# report_values: false
# update: true
# overwrite: true
# in_place: true
# single_writer: true
# dry_run: true
# max_changes: 2%
# snapshot: 41
# encoding: windows-1252
# delimiter: ";"
# escape: '\'
# header_line: 3
# header: false
