name: distillation
temperature: 20.0
