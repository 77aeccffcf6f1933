project_name: support
default_agent_config: {api_key: UNUSED_KEY, model_name: mock, model_vendor: agac-provider}
schema_path: schema
tool_path: [tools]
