"""The program that runs in a pod, on the runtime's Python. It imports nothing from outside this folder.

The host packs it into each Job's Secret, and uses `frames` and `mirroring` for its own end of the link.
"""
