format: object
version: 1
mass: 0.2
metallic: null
roughness: 0.3
