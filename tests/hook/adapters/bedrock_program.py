"""Asks Bedrock through botocore, whole and streamed, and prints what it gets."""

import json

import botocore.config
import botocore.exceptions
import botocore.session

import agent_hook  # noqa: F401

config = botocore.config.Config(retries={"total_max_attempts": 2, "mode": "standard"})
client = botocore.session.get_session().create_client("bedrock-runtime", config=config)
request = {"modelId": "small", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}

print(json.dumps(client.converse(**request)["output"]))
print(json.dumps(list(client.converse_stream(**request)["stream"])))
try:
    client.converse(**request)
except botocore.exceptions.ClientError as error:
    print(error.response["ResponseMetadata"]["HTTPStatusCode"])
