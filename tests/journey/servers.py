"""Each mail server: Debian's stock configuration, what any site must add, and then the recipe.

All take mail for example.com on port 25, relay nothing, and deliver to Dovecot over LMTP.
"""

from tests.journey.mail_host import PATIENCE_SECONDS, TOOLS
from tests.support.processes import ROOT, wait_until

RECIPES = ROOT / "service/postprior/setup/recipes"
PASSWORD = "journey"

_DOVECOT_SITE = f"""
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
log_path = /var/log/dovecot.log
mail_location = maildir:~/Maildir
first_valid_uid = 1
auth_username_chars =
passdb {{
  driver = static
  args = password={PASSWORD}
}}
userdb {{
  driver = static
  args = uid=vmail gid=vmail home=/var/mail/%Mu
}}
service lmtp {{
  inet_listener lmtp {{
    port = 24
  }}
}}
"""
_POSTFIX_SITE = """
myhostname = mail.example.com
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1
mydestination =
alias_maps =
virtual_mailbox_domains = example.com
virtual_transport = lmtp:inet:[127.0.0.1]:24
default_transport = error:nothing is relayed
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
maillog_file = /var/log/postfix.log
"""
_EXIM_SITE = {
    "update-exim4.conf.conf": """
dc_eximconfig_configtype=local
dc_other_hostnames=example.com
dc_local_interfaces=127.0.0.1
dc_minimaldns=true
dc_use_split_config=true
CFILEMODE=644
""",
    "conf.d/router/050_dovecot": """
dovecot:
  driver = manualroute
  domains = +local_domains
  route_data = 127.0.0.1
  self = send
  transport = dovecot
""",
    "conf.d/transport/50_dovecot": """
dovecot:
  driver = smtp
  protocol = lmtp
  port = 24
""",
}
_HARAKA_SITE = {
    "smtp.ini": "listen=127.0.0.1:25\nnodes=0\npublic_ip=127.0.0.1\n",
    "me": "mail.example.com\n",
    "host_list": "example.com\n",
    "lmtp.ini": "host=127.0.0.1\nport=24\n",
    "plugins": "rcpt_to.in_host_list\nqueue/lmtp\n",
}


def _recipe(name):
    return (RECIPES / name).read_text()


def dovecot(host):
    # The stock files name a certificate and the system's passwords.
    host.run("rm", "/etc/dovecot/conf.d/10-ssl.conf", "/etc/dovecot/conf.d/10-auth.conf")
    host.append("/etc/dovecot/local.conf", _DOVECOT_SITE)
    host.run(RECIPES / "dovecot/install")
    host.start("dovecot", "dovecot", "-F", port=143)
    unit = host.path("/etc/systemd/system/postprior-feedback.service").read_text()
    service = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
    host.start("send-feedback", "runuser", "-u", service["User"], "--", service["ExecStart"])


def _postfix(host):
    host.append("/etc/postfix/main.cf", _POSTFIX_SITE)
    host.start("postfix", "postfix", "start-fg", port=25)


def postfix_milter(host, flags=""):
    options = _recipe("postfix/spamass-milter").replace(" -- ", f" {flags} -- ")
    host.path("/etc/default/spamass-milter").write_text(options)
    host.append("/etc/postfix/main.cf", _recipe("postfix/milter.main.cf"))
    # Debian's script gives the socket one second to appear, so it is told to leave it alone.
    host.append("/etc/default/spamass-milter", "SOCKETMODE=\nSOCKETOWNER=\n")
    host.start("spamass-milter", "/etc/init.d/spamass-milter", "start")
    socket = host.path("/var/spool/postfix/spamass/spamass.sock")
    wait_until(socket.exists, PATIENCE_SECONDS)
    socket.chmod(0o666)
    _postfix(host)


def postfix_content_filter(host):
    host.run("postconf", "-MX", "smtp/inet")
    host.append("/etc/postfix/master.cf", _recipe("postfix/content-filter.master.cf"))
    _postfix(host)


def exim(host, variant=""):
    for name, text in _EXIM_SITE.items():
        host.append(f"/etc/exim4/{name}", text)
    macros = _recipe("exim/postprior.macros").replace(" tmo=", f"{variant} tmo=")
    host.append("/etc/exim4/conf.d/main/00_postprior", macros)
    host.append("/etc/exim4/postprior.acl", _recipe("exim/postprior.acl"))
    host.run("update-exim4.conf")
    host.start("exim", "exim4", "-bdf", port=25)


def exim_variant_rspamd(host):
    exim(host, " variant=rspamd")


def haraka(host, plugin="rspamd"):
    program = TOOLS / "haraka/node_modules/Haraka/bin/haraka"
    host.run("rm", "-rf", "/etc/haraka")
    host.run("node", program, "--install", "/etc/haraka")
    for name, text in _HARAKA_SITE.items():
        host.path(f"/etc/haraka/config/{name}").write_text(text)
    host.append("/etc/haraka/config/plugins", f"{plugin}\n")
    # The rspamd plugin skips mail from loopback, which here is all mail.
    settings = _recipe(f"haraka/{plugin}.ini") + "[check]\nlocal_ip = true\n"
    host.append(f"/etc/haraka/config/{plugin}.ini", settings)
    host.path("/etc/haraka/node_modules").symlink_to(TOOLS / "haraka/node_modules")
    host.start("haraka", "node", program, "-c", "/etc/haraka", port=25)


def haraka_spamassassin(host):
    haraka(host, "spamassassin")
