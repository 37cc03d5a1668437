# Sections IV-A and IV-B of Inoue et al.: the two VAEs on the whole crop, with no augmentation, and their baselines.
object: [red-cube]
crop: [400, 200]
yaw: false
methods: [paper-cnn, paper-mlp, real-cnn, synthetic-cnn]
grid_table: true
