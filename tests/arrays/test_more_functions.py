"""NumPy's less common functions."""

import pytest
from arrays.as_in_numpy import check

LINES = """
b.sum(dtype=np.int64), x.sum(dtype=int), np.mean(n, dtype=np.float64), np.cumsum(f, dtype=float)
x[0].astype(np.int32), x.sum().round(1), n[3].item(), x[:1].item(), n[1].clip(0, 5), np.zeros_like([1, 2])
x.item()
m[:1].squeeze(0), np.take(x, [0, -1]), m.take([1, 1], axis=1), np.take(m, 2, 0), np.rot90(m), np.rot90(m, -1)
m.squeeze(0)
np.logspace(0, 2, 3), np.fromfunction(lambda i, j: i + 10 * j, (2, 3))
np.fill_diagonal(m, 0); np.fill_diagonal(s, x[:5])
np.cross(x[:3], y[:3]), np.cross(m[:, :3], [1, 0, 0]), np.polyval([1, 2, 3], x), np.polyval(x, 2)
np.ptp(x), np.ptp(g, 0), np.average(x, weights=y), np.average(m, 1, y)
np.average(x, weights=x * 0)
np.percentile(x, 30), np.quantile(m, 0.75, axis=1), np.percentile(n, [0, 50, 100])
np.percentile(x, 101)
np.corrcoef(m)
np.nansum(odd[[0, 5, 6]]), np.nanmean(odd[[0, 5, 6]]), np.nansum(n)
np.argwhere(g > 5), np.isin(n, [3, 5]), np.isin(4, k)
np.sinc(n / 4), np.unwrap(np.arange(9.0) * 2 % 6.25)
s[1:, 1:] -= s[1:, :1] * s[0, 1:]; m[:, 2:4] = m[:, 1:3]; g[1:, 3:] = g[:-1, :4]
m[:, :3] = m[::-1, 4:]; g[:, 1] = g[::-1, 1]; s[:, 0] = s[2]
""".strip().splitlines()


@pytest.mark.parametrize("text", LINES)
def test_as_in_numpy(reused_device, python_device, text):
    check([reused_device, python_device], text)
