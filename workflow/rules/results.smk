rule parse:
    """Checks, times and diagnoses the runs that are not in the cache yet."""
    input:
        steps.launched,
    output:
        update(steps.cache),
    log:
        f"{steps.staging}/logs/parse.log",
    localrule: True
    run:
        steps.parse(log[0])


rule table:
    """A row per cell, failed ones too."""
    input:
        steps.cache,
    output:
        report(f"{steps.results}/scaling.csv", category=steps.study.name),
    log:
        f"{steps.staging}/logs/table.log",
    localrule: True
    run:
        steps.write(output[0], log[0])


rule events:
    """A row per event of every run that counts."""
    input:
        steps.cache,
    output:
        f"{steps.results}/events.csv",
    log:
        f"{steps.staging}/logs/events.log",
    localrule: True
    run:
        steps.write(output[0], log[0])


rule report:
    """The answers, the findings and the plots, in one page."""
    input:
        steps.cache,
    output:
        report(f"{steps.results}/report.html", category=steps.study.name),
    log:
        f"{steps.staging}/logs/report.log",
    localrule: True
    run:
        steps.write(output[0], log[0])
