# Runs one petscsweep study. docs/snakemake.md is the manual.

import sys

from snakemake.utils import min_version

min_version("9.27")
sys.path.append(
    f"{workflow.current_basedir}/workflow"
)  # a checkout need not be installed

from petscsweep.rules.steps import Steps

steps = Steps(workflow, config)


rule all:
    input:
        f"{steps.results}/scaling.csv",
        f"{steps.results}/events.csv",
        f"{steps.results}/report.html",
    localrule: True


include: "workflow/rules/inputs.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/results.smk"
