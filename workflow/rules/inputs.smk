# These outputs are links into a cache that all studies share, so forcing a rule removes nothing that a job may be using.


rule environment:
    """Installs the prebuilt PETSc of the local site."""
    output:
        f"{steps.staging}/environment.txt",
    log:
        f"{steps.staging}/logs/environment.log",
    localrule: True
    run:
        steps.install_petsc(output[0], log[0])


rule matrix:
    """Fetches a SuiteSparse matrix or reads a Matrix Market file, and converts it for PETSc."""
    output:
        f"{steps.staging}/matrices/{{matrix}}.petsc",
    log:
        f"{steps.staging}/logs/{{matrix}}.log",
    localrule: True
    run:
        steps.prepare_matrix(output[0], log[0])
