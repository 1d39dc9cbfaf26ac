"""The model proxy of a cluster: the way there for this process, and for a run's pod."""

import ipaddress
import re
import socket
from contextlib import suppress

from ssebench.backends.kubernetes.api import Api
from ssebench.backends.kubernetes.manifests import ProxyRoute
from ssebench.backends.kubernetes.options import Options, host_and_port
from ssebench.errors import UserError
from ssebench.proxy.client import Client, master_key
from ssebench.settings import Settings


def proxy_client(api: Api, options: Options, settings: Settings) -> Client:
    forwarded = f"http://localhost:{settings.integer('LITELLM_PORT', 4000, 0, 65535)}"
    url = options.proxy_host_url or (_url(api, options) if options.in_cluster else forwarded)
    return Client.at(url, master_key(settings))


def proxy_route(api: Api, options: Options) -> ProxyRoute:
    """The name is resolved here, so that a restricted pod needs no DNS, through which data could leave."""
    host, port = host_and_port(_url(api, options))
    namespace = options.proxy_namespace or api.namespace
    with suppress(ValueError):
        return ProxyRoute(str(ipaddress.ip_address(host)), port, namespace)
    service = re.fullmatch(r"([a-z0-9-]+)(?:\.([a-z0-9-]+)(?:\.svc(?:\..*)?)?)?", host)
    namespace = options.proxy_namespace or (service and service[2]) or api.namespace
    address = None
    if service and not options.in_cluster:
        found = api.get("services", service[1], service[2])
        address = found and found["spec"].get("clusterIP")
    else:
        with suppress(OSError, UnicodeError):
            address = str(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][4][0])
    if address in (None, "None"):
        raise UserError(
            f"the cluster has no Service with an address at {host}; install the Helm chart, and set "
            "SSEBENCH_K8S_PROXY_URL to its proxy's Service, as http://NAME.NAMESPACE.svc:4000"
        )
    return ProxyRoute(str(address), port, namespace)


def _url(api: Api, options: Options) -> str:
    return options.proxy_url or f"http://litellm.{options.proxy_namespace or api.namespace}.svc:4000"
