"""A pytest plugin that leaves out the tests which would not touch the board."""


def uses_the_board(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    opens_it = "open_device" in item.fixturenames or "device_name" in parameters
    return opens_it and parameters.get("device_name") != "python" and "simulator" not in item.fixturenames


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not uses_the_board(item)])
    items[:] = filter(uses_the_board, items)
