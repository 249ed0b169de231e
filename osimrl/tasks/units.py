"""The unit and meaning of each group of signals. A signal is named GROUP.PART."""

SIGNALS = {
    "angle": ("rad", "Of a coordinate"),
    "speed": ("rad/s or m/s", "Of a coordinate"),
    "activation": ("0 to 1", "Of a muscle; a motor's spans -1 to 1"),
    "fiber_length": ("optimal lengths", "Of a muscle"),
    "tendon_force": ("maximum isometric forces", "Of a muscle"),
    "ground_force": ("body weights", "On a foot, in the ground's axes, saturating at 2"),
    "torque": ("N m", "Of a motor"),
    "power": ("W", "Of a motor"),
    "control": ("shares of its strength", "A motor's last command"),
    "position_error": ("rad or m", "The coordinate less the reference"),
    "speed_error": ("rad/s or m/s", "The speed less the reference's"),
    "clock": ("-1 to 1", "Of the gait's phase"),
    "capacity": ("0 to 1", "The share of a muscle that is not fatigued"),
    "target": ("rad", "Of a joint"),
    "stimulation": ("0 to 1", "A channel's last"),
    "error_deg": ("deg", "The reference less the angle"),
    "error_rate_deg": ("deg/s", "The reference's speed less the joint's"),
    "residual": ("N m", "A joint's last"),
}
