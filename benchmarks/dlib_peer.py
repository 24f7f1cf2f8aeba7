"""PYTHON_WITH_DLIB benchmarks/dlib_peer.py MODELS IN.npz OUT.npy

dlib's ResNet descriptor of each picture's face, in the given box. MODELS holds dlib's two .dat files.
"""

import sys

import dlib
import numpy as np

if __name__ == "__main__":
    folder, given = sys.argv[1], np.load(sys.argv[2])
    aligner = dlib.shape_predictor(f"{folder}/shape_predictor_5_face_landmarks.dat")
    network = dlib.face_recognition_model_v1(f"{folder}/dlib_face_recognition_resnet_model_v1.dat")
    box = dlib.rectangle(*given["box"].tolist())
    np.save(
        sys.argv[3], [np.array(network.compute_face_descriptor(one, aligner(one, box))) for one in given["pictures"]]
    )
