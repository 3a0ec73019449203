# yaml-language-server: $schema=../../workflow/schemas/study.schema.json
# Finds the fastest of 204 solvers. For your own program, give command: in place of program:, and drop refine and
# -benchmark_it. Remove cg if your matrix is not symmetric, and hypre if your PETSc was built without it.
site: local
time_limit: 5m
cases:
  solver:
    program: ex13
    metric: time-to-solution
    options:
      -benchmark_it: 0
      -ksp_rtol: 1e-8
      -ksp_norm_type: unpreconditioned    # the same test of convergence for every candidate
    search: {over: [-ksp_type, -pc_type], budget: 2m}
    sweep:
      ranks: 1
      refine: 3
      -ksp_type: [cg, gmres, bcgs]
      -pc_type:
        gamg:
          -pc_gamg_threshold: [0, 0.01, 0.05]
          -pc_gamg_aggressive_coarsening: [1, 0]
          -mg_levels_pc_type: [jacobi, sor]
          -mg_levels_ksp_max_it: [2, 1]
        hypre:
          -pc_hypre_boomeramg_coarsen_type: [HMIS, PMIS, Falgout]
          -pc_hypre_boomeramg_strong_threshold: [0.25, 0.5, 0.7]
          -pc_hypre_boomeramg_interp_type: [ext+i, classical]
          -pc_hypre_boomeramg_agg_nl: [0, 1]
        bjacobi:
          -sub_pc_type: [ilu, icc]
          -sub_pc_factor_levels: [0, 1, 2]
        sor:
        jacobi:
