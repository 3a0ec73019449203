# Snakemake finds this beside the Snakefile. It only saves time and trouble: as a module, the workflow does without it.
cores: 1
force-use-threads: true  # else each rule starts another Snakemake
scheduler: greedy
max-jobs-per-timespan: 1000000/0s  # else Snakemake waits out the timespan before it exits
# The results folder has its own lock, which a kill -9 releases, and its own record of what is whole.
nolock: true
ignore-incomplete: true
