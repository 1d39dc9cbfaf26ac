from ssebench.extensions.testing import BackendContract


class TestAudited(BackendContract):
    backend_name = "audited"
