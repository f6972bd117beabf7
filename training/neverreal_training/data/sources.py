"""The public data sets that `fetch` builds, one row each."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    name: str
    credit: str
    repository: str
    # Per class, patterns for its variety folders below Training/ and Test/.
    varieties: Mapping[str, tuple[str, ...]]
    fingerprint: str  # of the split that the published runs used
    # The version: a commit, or git's tree id for each folder, to be found in the history.
    commit: str = ""
    trees: Mapping[str, str] = field(default_factory=dict)
    train: int = 1300
    val: int = 130
    test: int = 484


# From `git ls-tree` of the copy that the published runs used, a release of mid-2019.
_FRUITS_2019 = {
    "Training/Apple Braeburn": "bb7cf465c07710c824844436c749559a67460d96",
    "Training/Apple Crimson Snow": "185e2736775e4c3a79c4a6eddbd9788ac83904d7",
    "Training/Apple Golden 1": "bf2ce779e72e5243adc269ab49771048a16e125b",
    "Training/Apple Golden 2": "cf5be5addc8a25c7c237387eaf16e333dc4e4e9c",
    "Training/Apple Golden 3": "7628aba49db067c6ea54825f036191246ec056e5",
    "Training/Apple Granny Smith": "f12944e83445e5c92dfcaee4bb9b13ebb0d60ac8",
    "Training/Apple Pink Lady": "ca140d4c61e85fa789d5dd343650988b520a46bf",
    "Training/Apple Red 1": "4b5da073b1df43cbf8d7fa02114d1061e38b7e9b",
    "Training/Apple Red 2": "ac098c0e176a434eec5e970af755f46400c0c2dc",
    "Training/Apple Red 3": "eb15f2b90b9b6543a6a4110976367728074b24ce",
    "Training/Apple Red Delicious": "5ae34136095d62110299c52865e9565b1d619799",
    "Training/Apple Red Yellow 1": "2e804f7d52bfed7bcdbefb95db7dffe902c73f02",
    "Training/Apple Red Yellow 2": "281655e3dad6cdfbf0fb26233919e91cb3262843",
    "Training/Banana Lady Finger": "46b8fd8be2ab57d16a46932f1d528504fa9108d8",
    "Training/Banana Red": "9959f6c458719a12ce190b937f98f4f091193a07",
    "Training/Banana": "49b9c48c739b016305f67995f111c0489aeb1aca",
    "Training/Clementine": "a212e6d86cabe64c28ac95d446f9c06dc9d7488d",
    "Training/Mandarine": "4895c7763bbe9031d80085d8d73099dbe7d00f33",
    "Training/Orange": "d979f0803fee8d691e0d16a8025983e9462d8209",
    "Test/Apple Braeburn": "db278f7ff8eb2cfb0307931858a8fb7f86588c03",
    "Test/Apple Crimson Snow": "ee7e632b74d24c6c73a81cbf24cbf5ce3ff10d2f",
    "Test/Apple Golden 1": "38cad53846fc4486d54268af4cf3d7bffdc821a3",
    "Test/Apple Golden 2": "0ec4179d3a294e78217c0bb18ee5dfc60bbb412e",
    "Test/Apple Golden 3": "06c8a0ff992fee629f7dbba672c9651dc1b58beb",
    "Test/Apple Granny Smith": "2360646e9429a15715638ac8b33f311c0a125df2",
    "Test/Apple Pink Lady": "8bfb2d29439e0a19bb9d9570ceef94a32d3255d1",
    "Test/Apple Red 1": "05b1894897bebefabbcc99dd8d73624620b3b80b",
    "Test/Apple Red 2": "6ed15eae0bcd647c1fb8682a0dc2de6af9e25422",
    "Test/Apple Red 3": "429ed1876f6d3d7b21d74638f2be22d56dd2ed28",
    "Test/Apple Red Delicious": "2910ffce190fd3f4c65d7c7f67f15a0625e846af",
    "Test/Apple Red Yellow 1": "d08e54fd74ad50ca8f92f9902e254cc9e7e10424",
    "Test/Apple Red Yellow 2": "db88daa48b75eec4790fdc1ad6928b24dec6db9c",
    "Test/Banana Lady Finger": "2969558b9da1cb80d3bda6d47f912f051c6164cd",
    "Test/Banana Red": "665ad250e752e323afa56e3c5e17a33b6e171c56",
    "Test/Banana": "87b1bb96abc4cc8934a43d18a01f8759dff72018",
    "Test/Clementine": "83ee78572dc87b917142428179cf50318f022efe",
    "Test/Mandarine": "2267003f94783e069decb78887d41e7c49b4d47e",
    "Test/Orange": "7a20a72a62663f73f1909ce007674ef3c847cea5",
}

SOURCES = {
    "fruits360": Source(
        name="Fruits-360",
        credit=(
            "Fruits-360 by Horea Mureșan and Mihai Oltean, MIT licence, "
            "github.com/Horea94/Fruit-Images-Dataset"
        ),
        repository="https://github.com/Horea94/Fruit-Images-Dataset.git",
        trees=_FRUITS_2019,
        varieties={
            "apple": ("Apple *",),
            "banana": ("Banana", "Banana Lady Finger", "Banana Red"),
            "orange": ("Orange", "Clementine", "Mandarine"),
        },
        fingerprint="4c172d5072f94203",
    ),
    "three-body": Source(
        name="Fruits-360 three-body",
        credit=(
            "Fruits-360 3-body problem by Mihai Oltean, CC BY-SA 4.0, "
            "github.com/fruits-360/fruits-360-3-body-problem"
        ),
        repository="https://github.com/fruits-360/fruits-360-3-body-problem.git",
        commit="f0f029370699ac3317e66d09878cf537af67a3ae",
        varieties={"apple": ("Apple/*",), "cherry": ("Cherry/*",), "tomato": ("Tomato/*",)},
        fingerprint="4f65b580c0a659c0",
    ),
}
