"""google-genai alone, which runs the tools itself."""

import shop
from google import genai

client = genai.Client()
chat = client.chats.create(model="gemini-2.5-flash", config={"tools": [shop.find_order, shop.refund]})
print(chat.send_message("Refund A7.").text)
