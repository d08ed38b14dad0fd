name: fgsm
