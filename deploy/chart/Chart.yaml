apiVersion: v2
name: tokenwatch
description: Finds Slinky Tokens that have silently stopped refreshing, and repairs them before their JWTs expire
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [slurm, slinky, jwt, loki]
