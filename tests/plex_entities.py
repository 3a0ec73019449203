"""Prints where the unknowns of a degree-2 box lie, in DMPlex's order and in the driver's. Runs under PETSc's Python."""

import json
import sys

import numpy as np
from petsc4py import PETSc

from plex_order import plex_order

faces, refine = json.loads(sys.argv[1]), int(sys.argv[2])
half_cells = [2 * count << refine for count in faces]
mesh = PETSc.DMPlex().createBoxMesh(faces, upper=half_cells, simplex=False)
for _ in range(refine):
    mesh = mesh.refine()
first, last = mesh.getDepthStratum(0)
vertices = mesh.getCoordinates().array.reshape(-1, len(faces))
closures = (mesh.getTransitiveClosure(point)[0] for point in range(*mesh.getChart()))
centres = np.rint([vertices[points[(points >= first) & (points < last)] - first].mean(axis=0) for points in closures])
interior = centres[((centres > 0) & (centres < half_cells)).all(axis=1)]

points = [count - 1 for count in half_cells]
order = plex_order([range(count) for count in points], 2, refine)
ours = np.transpose(np.unravel_index(order, points, order="F")) + 1
print(json.dumps([interior.astype(int).tolist(), ours.tolist()]))
