apiVersion: v2
name: journal
description: Its hook and each of its pods add a line to a file in its claim. It needs a real node.
version: 1.0.0
