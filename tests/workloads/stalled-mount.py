#!/usr/bin/env python3
"""stalled-mount.py FOLDER COMMAND...: runs COMMAND while FOLDER is a FUSE mount that never answers.

Run it in a mount namespace of its own.
"""
import ctypes
import os
import subprocess
import sys

device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
if ctypes.CDLL(None).mount(b"stalled", sys.argv[1].encode(), b"fuse", 0, options.encode()):
    sys.exit("cannot mount FUSE")
sys.exit(subprocess.run(sys.argv[2:]).returncode)
