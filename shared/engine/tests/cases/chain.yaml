safety_policy: { max_tool_chains: 1 }
