"""What can be missing or guessed in a person's streams, and which streams each case touches."""

from collections.abc import Iterable

from affectbench.core.records import Fallback

NO_FACE = Fallback("no_face_stream", "no face was found, so the face stream is missing")
NO_POSE = Fallback("no_pose_stream", "no body was found, so the posture stream is missing")
NO_GAIT = Fallback(
    "no_gait_stream", "a body was found in too few frames, so the gait stream is missing"
)
NO_LIMBS = Fallback(
    "limbs_unseen", "hands and feet are out of sight, so the posture stream is missing"
)
NO_LEGS = Fallback("legs_unseen", "the feet are out of sight, so the gait stream is missing")
NO_WALK = Fallback("not_walking", "no steps were seen, so the gait stream is missing")
NOT_FOLLOWED = Fallback(
    "not_followed", "no body was found in the box, so only the first frame was read"
)
LOST = Fallback("person_lost", "the person was seen in under half of the frames")
POSE_GAPS = Fallback("pose_gaps", "some frames have no pose, and were bridged or left out")
GUESSED_LEGS = Fallback("guessed_legs", "the feet are out of sight, so the legs are guessed")
GUESSED_ARMS = Fallback("guessed_arms", "the hands are out of sight, so the arms are guessed")
BOXED_OUT = Fallback("context_by_box", "no mask was found, so a box is blacked out of the context")
UNMASKED = Fallback("context_unmasked", "nobody was found, so the context is the whole picture")
CUT_SHORT = Fallback("clip_cut_short", "only the clip's first 10 seconds were read")
SKELETON_ONLY = Fallback("skeleton_only", "there is only a skeleton, so no face or context")

WHY_MISSING = (NO_FACE, NO_POSE, NO_GAIT, NO_LIMBS, NO_LEGS, NO_WALK)
TOUCHED = {
    NO_FACE: ("face",),
    NO_POSE: ("pose",),
    NO_GAIT: ("gait",),
    NO_LIMBS: ("pose",),
    NO_LEGS: ("gait",),
    NO_WALK: ("gait",),
    NOT_FOLLOWED: ("image", "face", "context"),
    LOST: ("image", "face", "pose", "gait", "context"),
    POSE_GAPS: ("pose", "gait"),
    GUESSED_LEGS: ("pose", "gait"),
    GUESSED_ARMS: ("pose", "gait"),
    BOXED_OUT: ("context",),
    UNMASKED: ("context",),
    CUT_SHORT: ("image", "face", "pose", "gait", "context"),
    SKELETON_ONLY: ("face", "context"),
}


def touching(name: str, cases: Iterable[Fallback]) -> list[Fallback]:
    """Those of the cases that touch this input."""
    return [case for case in cases if ("face" if name == "faces" else name) in TOUCHED[case]]
