# Slack sends clicks to the request URL. Replace countersign.example.com with the host of --external-url.
display_information:
  name: Countersign
  description: Approve the cluster changes that agents propose
features:
  bot_user:
    display_name: Countersign
oauth_config:
  redirect_urls:
    - https://countersign.example.com/auth/slack/callback
  scopes:
    bot:
      - chat:write
      - channels:history # for a private channel, groups:history in its place
      - users:read
    user: # Sign in with Slack
      - openid
      - profile
settings:
  interactivity:
    is_enabled: true
    request_url: https://countersign.example.com/slack/interactions
  socket_mode_enabled: false
  org_deploy_enabled: false
  token_rotation_enabled: false
