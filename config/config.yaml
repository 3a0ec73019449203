# yaml-language-server: $schema=../workflow/schemas/study.schema.json
name: demo
site: local
repeats: 3
expected_time: 2s
cases:
  ex13:
    sweep:
      ranks: [1, 2]
      refine: [3, 4]
    options:
      -ksp_max_it: 40      # fixed work, so that every cell does the same number of iterations
      -ksp_rtol: 1e-30
  spmm:
    sweep:
      ranks: [1, 2]
      matrix: 'poisson:48'
      columns: 32
