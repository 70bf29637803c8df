import torch

from pdseg.core.guesses import walks


def test_a_walk_along_a_plain_line_takes_the_known_time():
    exits = torch.zeros(1, 11)
    exits[0, [0, -1]] = 1e6
    time = walks.among_neighbours(torch.zeros(3, 1, 11), exits, torch.ones(1, 1, 11))
    place = torch.arange(11.0)
    torch.testing.assert_close(time[0, 0], place * (10 - place) / 2, atol=0.03, rtol=0)


def test_a_walk_among_equal_patches_is_geometric():
    exits = torch.tensor([[1.0, 0], [0, 0]])
    time = walks.among_patches(torch.ones(4, 4), exits, torch.ones(1, 2, 2))
    expected = torch.tensor([1, *[1 + 0.998 / (1 - 0.75 * 0.998)] * 3])
    torch.testing.assert_close(time.flatten(), expected)


def test_a_colour_that_the_background_lacks_holds_a_walk():
    x = torch.randn(3, 10, 30, generator=torch.Generator().manual_seed(0))
    x[:, :, 20:] += 50
    exits = torch.zeros(10, 30)
    exits[:, :10] = 1
    palette = walks.Palette(x, 40, torch.Generator().manual_seed(0))
    nearest = torch.cdist(x.flatten(1).T, palette.shades).argmin(1)
    assert torch.equal(palette.groups.flatten(), nearest)
    time = walks.among_colours(palette, exits, torch.ones(1, 10, 30))[0]
    assert time[:, 10:20].max() < 4 and time[:, 20:].min() > 90
