about: The paper's figures 1, 5 and 7, and its agent against each adversary
experiment: two_train
paper: Cyber-Physical Defense in the Quantum Era
grids:
  - ["adversary=mimic,random,insider,best_response,switching"]
  - [world.grid=11, "world.gamma=0.9,1"]
  - [learning.first_rate=0.01, learning.decay=0, learning.games=1]
  - [learning.rule=greedy]
  - [adversary=insider, agent=minimax_q]

claims:
  - {says: "Figure 1: a quantum attacker succeeds more often, by assumption", metric: investment/quantum_advantage, calibrated: true}
  - says: "Figure 5: the best route depends on p and q (cells where bypass wins, at its γ = 1)"
    metric: grid/bypass_wins
    where: {world.grid: 11, world.gamma: 1}
    holds_from: 1
  - {says: The same at γ = 0.9, metric: grid/bypass_wins, where: {world.grid: 11}, holds_from: 1}
  - says: "Figure 7a: three sections from a random adversary"
    metric: separation/always_loop
    where: &random {adversary: random}
    paper: 3
    holds_from: 2.95
    holds_to: 3.05
  - {says: "Figure 7b: under two sections from a mimic", metric: separation/always_loop, paper: 2, holds_to: 2}
  - {says: "Figure 7c: Q(loop) settles above the best Q(bypass) of 1.905", metric: q/loop, holds_from: 1.905}
  - {says: "Figure 7d: the circuit prefers the loop", metric: policy/loop, holds_from: 0.5}
  - {says: "Sampling by eq. 2 is as good as the best action", metric: value/agent, minus: &greedy {learning.rule: greedy}, holds_from: -0.05}

charts:
  adversaries:
    title: The agent's value against each adversary
    metrics: [value/agent, value/optimum]
    among:
      - {}
      - *greedy
      - *random
      - {adversary: switching}
      - {adversary: best_response}
      - {adversary: insider}
      - {adversary: insider, agent: minimax_q}
  papers_rate:
    title: "Figure 7c: Q(loop), also at the paper's constant rate of 0.01"
    figure: learning_q
    series: loop
    among: [{}, {learning.first_rate: 0.01, learning.decay: 0, learning.games: 1}, {adversary: switching}]
  figure_5_loop: {title: Figure 5, figure: grid_q_loop, among: &grid [{world.grid: 11, world.gamma: 1}]}
  figure_5_bypass: {title: Figure 5, figure: grid_q_bypass, among: *grid}
  figure_7a: {title: Figure 7a, figure: separation, among: [*random]}
