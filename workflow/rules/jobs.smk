from petscsweep.paths import ROOT


rule job_script:
    """Writes the script of one allocation. Its launch lines are the message, so a dry run shows them all."""
    input:
        lambda wildcards: ancient(f"{ROOT}/workflow/rules/job.sh.jinja"),
    output:
        steps.job_script,
    log:
        f"{steps.staging}/logs/{{job}}.log",
    localrule: True
    params:
        job=steps.job,
    message:
        "{output}:\n{params.job.launch_lines}"
    template_engine:
        "jinja2"


rule launch:
    """Submits the jobs and watches them all with one query. Logs are not outputs, so none is ever deleted."""
    input:
        study=steps.study_file,
        staged=steps.launch_inputs,
        own=steps.own_files,
    output:
        steps.launched,
    log:
        f"{steps.staging}/logs/launch.log",
    localrule: True
    # It takes every core, so that no other rule disturbs the timings of a local site.
    handover: True
    params:
        order=steps.order,
    message:
        "{params.order.summary}"
    script:
        "../launch.py"


rule cell:
    """Lets a cell's folder be named as a target. As an output it would be deleted whenever it was forced."""
    input:
        steps.cell_inputs,
    log:
        f"{steps.results}/cells/{{cell,[^/]+}}",
    localrule: True
