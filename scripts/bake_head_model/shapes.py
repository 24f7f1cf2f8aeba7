"""A linear identity and expression model, from a seeded population of Anny heads."""

from dataclasses import dataclass

import anny
import numpy as np
import torch
from scipy.spatial import KDTree

from facegan.facemodel.head import Part
from facegan.geometry.alignment import fit_similarity
from scripts.bake_head_model.mesh import BustMesh, cut_bust

POPULATION = 4000
IDENTITY_MODES = 80
CONTROL_SPREAD = 0.25  # matches the spread of scanned faces; more gives caricatures
ASYMMETRY = 0.25  # as a fraction of that spread
FACIAL_CONTROLS = {"cheek", "chin", "ear", "eye", "eyebrows", "forehead", "head", "mouth", "neck", "nose"}
BLINK_TO_CLOSE = 0.8  # Anny's full blink drives the upper lid 3 mm through the lower
TEETH_SHIFT_MM = (0, 3, -4)  # Anny's stand-in teeth sit too high and deep to show in a smile
ADULT = {"age": 0.75}
EYE_DISTANCE_MM = 62.0  # the nominal size: between the eyeballs' centres on the mean head


@dataclass(frozen=True)
class Shapes:
    mesh: BustMesh
    mean: np.ndarray  # (N, 3) millimetres, with the origin between the eyeballs' centres
    identity: np.ndarray  # (K, N, 3) per standard deviation
    expression: np.ndarray  # (52, N, 3)
    expression_names: list[str]
    traits: np.ndarray  # (2, K + 1): age and femininity as affine functions of the identity


def build_shapes() -> Shapes:
    model = anny.Anny(local_changes="default", facial_actions="all", phenotypes="all", topology="anny-full")

    def bodies(**controls: object) -> torch.Tensor:
        return model(**controls)["rest_vertices"][..., [0, 2, 1]] * torch.tensor([1e3, -1e3, 1e3])

    adult = bodies(phenotype_kwargs=ADULT)[0]
    mesh = cut_bust(adult.numpy())
    actions = torch.eye(len(model.facial_action_labels), dtype=adult.dtype)
    expression = (bodies(phenotype_kwargs=ADULT, facial_actions=actions) - adult)[:, mesh.source].numpy()
    expression[[name.startswith("eyeBlink") for name in model.facial_action_labels]] *= BLINK_TO_CLOSE
    adult = adult[mesh.source]

    random = np.random.default_rng(0)
    phenotypes = _draw_phenotypes(random)
    controls = _draw_controls(random, model.local_change_labels)
    heads = []
    for rows in np.array_split(np.arange(POPULATION), POPULATION // 100):
        batch = {name: torch.tensor(values[rows]) for name, values in phenotypes.items()}
        heads.append(bodies(phenotype_kwargs=batch, local_changes_kwargs=controls[rows])[:, mesh.source])
    population = torch.cat(heads)

    # Pose and size are removed, and the modes chosen, by the face: not by the shoulders or the dense ears.
    weights = _face_weights(adult.numpy(), mesh)
    on_face = torch.tensor(random.choice(len(weights), 3000, p=weights / weights.sum()))
    aligned = fit_similarity(population[:, on_face], adult[on_face]).apply(population).numpy()
    mean = aligned.mean(0)
    weighted = ((aligned - mean) * np.sqrt(weights)[:, None]).reshape(POPULATION, -1)
    scores = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1][:, :IDENTITY_MODES] * np.sqrt(POPULATION)
    identity = np.tensordot(scores.T, aligned - mean, 1) / POPULATION
    labels = np.stack([phenotypes["age"], phenotypes["gender"]], axis=1)
    traits = np.linalg.lstsq(np.column_stack([scores, np.ones(POPULATION)]), labels)[0].T

    flip = np.array([-1, 1, 1])
    mean = (mean + flip * mean[KDTree(adult.numpy()).query(adult.numpy() * flip)[1]]) / 2
    eyes = mean[mesh.part == Part.EYE]
    scale = EYE_DISTANCE_MM / (2 * abs(eyes[:, 0]).mean())
    mean = (mean - eyes.mean(0)) * scale
    mean[mesh.part == Part.TEETH] += TEETH_SHIFT_MM
    return Shapes(mesh, mean, identity * scale, expression * scale, list(model.facial_action_labels), traits)


def _draw_phenotypes(random: np.random.Generator) -> dict[str, np.ndarray]:
    # On Anny's scale 1/3 is a child, 2/3 a young adult and 1 old.
    is_child = random.random(POPULATION) < 0.15
    ancestry = random.dirichlet([0.4, 0.4, 0.7], POPULATION).T
    return {
        "age": np.where(is_child, random.uniform(0.15, 0.6, POPULATION), random.uniform(0.6, 1, POPULATION)),
        "gender": random.beta(0.5, 0.5, POPULATION),
        "weight": random.beta(2.5, 2, POPULATION),
        "muscle": random.beta(3, 3, POPULATION),
        **dict(zip(("african", "asian", "caucasian"), ancestry, strict=True)),
    }


def _draw_controls(random: np.random.Generator, labels: list[str]) -> torch.Tensor:
    shared: dict[str, np.ndarray] = {}
    controls = np.zeros((POPULATION, len(labels)))
    for column, label in enumerate(labels):
        name = label.removeprefix("l-").removeprefix("r-")
        moves_whole_head = name.startswith(("head-trans", "head-angle", "neck-trans"))
        if name.split("-")[0] not in FACIAL_CONTROLS or moves_whole_head:
            continue
        value = shared.setdefault(name, random.normal(size=POPULATION))
        if name != label:
            value = value + ASYMMETRY * random.normal(size=POPULATION)
        elif name.endswith("trans-out"):  # a sideways shift of the nose or mouth
            value = ASYMMETRY * value
        controls[:, column] = CONTROL_SPREAD * value
    return torch.tensor(controls.clip(-1, 1))


def _face_weights(vertices: np.ndarray, mesh: BustMesh) -> np.ndarray:
    """(N,): about the area round each vertex of the face, and little elsewhere."""
    a, b, c = vertices[mesh.triangles.T]
    area = np.bincount(mesh.triangles.ravel(), np.linalg.norm(np.cross(b - a, c - a), axis=1).repeat(3))
    eyes = vertices[mesh.part == Part.EYE].mean(0)
    near = np.linalg.norm(vertices - eyes - [0, 25, -30], axis=1) < 105
    is_face = near & (mesh.part == Part.SKIN) & (mesh.lid_ring >= 0) & (mesh.lip_ring >= 0)
    # The square root gives lids and lips, where the mesh is fine, more say than their area would.
    return np.sqrt(area) * np.where(is_face, 1, 1e-3)
