about: Circuits and their classical rivals on the full railway, with the paper's table 1 measured
experiment: railway
paper: Cyber-Physical Defense in the Quantum Era
grids:
  - ["agent=multiplexed,layered,network,minimax_q,q_learning"]
  - [agent=layered, agent.encoding=basis, learning.seeds=3]
  - [learning.rule=proportional]
  - [agent.shots=1000]
  - ["agent.noise=0.00002,0.0002"]
  - ["world.kappa=0,0.1,0.5"]

claims:
  - says: "Table 1: the layered circuit has fewer gates than the table has numbers"
    metric: resources/gates_over_q_table
    where: &layered {agent: layered}
    holds_to: 1
  - {says: "Table 1: that circuit holds a good policy", metric: value/worst_case, where: *layered, holds_from: 4.878}
  - {says: "Table 1: a circuit that does hold one has fewer gates", metric: resources/gates_over_q_table, holds_to: 1}
  - {says: Eq. 2 defends the railway, metric: value/worst_case, where: &eq2 {learning.rule: proportional}, holds_from: 0}
  - {says: The circuit gains over a table on the same play, metric: value/worst_case, minus: &table {agent: minimax_q}, holds_from: 0.1}
  - says: A network of as many parameters does about as well
    metric: value/worst_case
    minus: &network {agent: network}
    holds_from: -0.2
    holds_to: 0.2

charts:
  agents:
    title: Worst-case value at κ = 0.3
    metrics: [value/worst_case, value/minimax]
    among:
      - {}
      - *table
      - *network
      - {agent: q_learning}
      - {agent.shots: 1000}
      - {agent.noise: 0.00002}
      - {agent.noise: 0.0002}
      - *eq2
      - *layered
      - {agent: layered, agent.encoding: basis, learning.seeds: 3}
  kappa:
    title: Worst-case value against the adversary's control
    metrics: [value/worst_case, value/minimax, value/worst_case_q_learning]
    x: world.kappa
    xlabel: κ
