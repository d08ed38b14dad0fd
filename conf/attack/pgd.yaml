name: pgd
