import sys

from snakemake.utils import min_version

min_version("9.27")
sys.path.append(f"{workflow.basedir}/workflow")

from petscsweep import dag

# The study is config/config.yaml, or the file given with --configfile.
# --config where=EXPR selects cells, and --config rerun=EXPR runs those that match again.
# --config keep_stale=true leaves the cells whose program or input has changed.
steps = dag.attach(workflow)


rule all:
    input:
        steps.launch_marks(),
        steps.result("scaling.csv"),
        steps.result("report.html"),


include: "workflow/rules/inputs.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/results.smk"


onstart:
    steps.begin(workflow.use_threads)


onsuccess:
    steps.finish()
