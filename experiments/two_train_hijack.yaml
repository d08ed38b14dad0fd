about: Circuits and their classical rivals against the velocity hijack
experiment: hijack
paper: Cyber-Physical Defense in the Quantum Era
grids:
  - ["agent=multiplexed,network,q_learning"]
  - [agent=layered, learning.seeds=3]
  - ["world.memory=1,2,3,5"]

claims:
  - {says: The approach extends to the hijack (the best simple rule gets 12.083), metric: value/agent, holds_from: 12.083}
  - {says: The paper's layered circuit does so, metric: value/agent, where: &layered {agent: layered, learning.seeds: 3}, holds_from: 12.083}

charts:
  agents:
    title: Expected return against the hijack
    metrics: [value/agent, value/bayes, value/two_in_five]
    among: [{}, {agent: network}, {agent: q_learning}, *layered]
  memory:
    title: Expected return against the alarms remembered
    metrics: [value/agent, value/bayes]
    x: world.memory
    xlabel: Alarm bits
