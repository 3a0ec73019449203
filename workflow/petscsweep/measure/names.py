"""PETSc's events, by what they are to a solve."""

LINEAR_SOLVERS = ("KSPSolve", "KSPMatSolve", "KSPSolveTranspos")
# Outermost first. All but the linear ones include their own set-up.
SOLVERS = (
    "TaoSolve", "TSStep", "NEPSolve", "PEPSolve", "SVDSolve", "EPSSolve", "LMESolve", "MFNSolve", "SNESSolve",
    *LINEAR_SOLVERS,
)  # fmt: skip
SET_UP_EVENTS = ("PCSetUp", "PCSetUpOnBlocks")
# Those that PETSc times on a GPU without -log_view_gpu_time.
SYNCHRONISED_EVENTS = ("KSPSolve", "SNESSolve", "TSStep", "TaoSolve")
