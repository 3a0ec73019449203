"""PETSc's events, by what they are to a solve."""

LINEAR_SOLVERS = ("KSPSolve", "KSPMatSolve", "KSPSolveTranspos")
# Outermost first. All but the linear ones contain the set-up that they start themselves.
SOLVERS = (
    "TaoSolve", "TSStep", "TSAdjointStep", "NEPSolve", "PEPSolve", "SVDSolve", "EPSSolve", "LMESolve",
    "MFNSolve", "SNESSolve", *LINEAR_SOLVERS,
)  # fmt: skip
# SLEPc's contain PETSc's.
EIGEN_SET_UP = ("NEPSetUp", "PEPSetUp", "SVDSetUp", "EPSSetUp")
SET_UP_EVENTS = (*EIGEN_SET_UP, "PCSetUp", "PCSetUpOnBlocks")
# Those that PETSc times on a GPU without -log_view_gpu_time.
SYNCHRONISED_EVENTS = ("KSPSolve", "SNESSolve", "TSStep", "TaoSolve")
