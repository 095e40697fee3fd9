"""Words that multiply the number beside them. A page's `locale` need not be set, or be its own."""

import re

# After the compact number formats of the Unicode CLDR, without the words that are also units or
# common in another language, and with the forms that shops and papers write.
_WORDS = r"""
    k|mn|mm|bn|tn|mi[oóla]?|mill?|milj|mlj|mln|mld|mlrd?|mljrd|mjd|mrd|mds?|mdr|bln|bilj|trln
    |tsd|tys|tis|tuh|tūkst\w*|rb|jt|cr|crores?|lakhs?|lacs?|hundreds?|dozens?|grand
    |thousands?|[td]ausend|dousend|duisend|duizend|tusen|tusind|tuhat|tuhatta|[tþ]ús(?:und)?|ezer|mijë
    |tisíc\w*|tisuć\w*|tisoč|tysiąc\w*|tysięcy|hiljad\w*|mii|mie|mille|mila|milers?|millar(?:es)?
    |bin|ming|ribu|juta|libo|triệu|tr|tỷ|tỉ|nghìn|ngàn
    |(?:m|b|tr)il(?:l?[ijyh]+[oóõãaáu]|l[oóa][nr]|iwn)\w*|jutaan|ribuan
    |тыс|тысяч\w*|тис|тисяч\w*|хил|хиляди|хиљ\w*|илј\w*|мың|миң|мең|сая|мянга|млн|млрд?|млд|трлн|мил
    |(?:м|б|тр)[иі]л+[иіьјы]+[оаёяй]\w*|χιλ|χιλιάδες|εκ|εκατ|δισ|τρισ|(?:δισ|τρισ)?εκατομμύρι\w
    |հզր|հազար|մլն|մլրդ|միլիոն|միլիարդ|ათ|ათასი|მლნ|მლრდ?|მილიონი|მილიარდი|אלף|אלפים|מיליון|מיליארד
    |[أا]لف|آلاف|مليون|ملايين|مليار|مليارات|[هہھ]زار|میلیون|میلیارد|ملین|لاکھ|کروڑ|ارب|کھرب
    |ह(?:ज़|ज़|ज)ार|लाख|करो(?:ड़|ड़|ड)|कोटी|अरब|अब्ज|खरब|मिलियन|হাজার|লাখ|লক্ষ|কোটি|ਹਜ਼ਾਰ|ਲੱਖ|ਕਰੋੜ|ਅਰਬ
    |હજાર|લાખ|કરોડ|અબજ|ஆயிரம்|லட்சம்|கோடி|மில்லியன்|వేలు|లక్షలు?|కోట్లు|కోటి|ಸಾವಿರ|ಲಕ್ಷ|ಕೋಟಿ
    |ആയിരം|ലക്ഷം|കോടി|ሺ|ሚሊዮን|ቢሊዮን
"""
# These scripts put no space between a multiplier and the next word.
_STARTS = """
    [十百千万萬億亿兆천만억]|조(?=원|$)|พัน(?!ธ)|หมื่น|แสน|ล้าน|ร้อย(?!ละ)|ພັນ|ແສນ|ລ້ານ|ຕື້|ពាន់|ម៉ឺន|លាន
    |ထောင်|သောင်း|သိန်း|သန်း|ကုဋေ
"""
_MULTIPLIER = re.compile(rf"(?ix)(?:{_WORDS})$|{_STARTS}")
# As in "mkr", "T€" and "MEUR".
_WITH_A_CURRENCY = re.compile(
    r"(?i)eft$|(?:[kmtb]|md|mn|bn|mdr|mrd|mio|mia|mln|mld|mill?|milj|tys|tis|тыс|млн|млрд)"
    r"(?:kr|kč|zł|ft|eur|usd|gbp|chf|sek|nok|dkk|pln|czk|huf|руб|грн|[€$£₽])$"
)
_BEFORE = re.compile(r"(?i)(?<!\w)(?:elfu|laki|(?:m|b|tr)ilioni|dubu|(?:m|b)iliyan|මිලියන|ලක්ෂ) ?$")


def is_multiplier(word: str) -> bool:
    return bool(_MULTIPLIER.match(word) or _WITH_A_CURRENCY.match(word))


def ends_in_multiplier(text: str) -> bool:
    """Swahili, Hausa and Sinhala put it before the number."""
    return _BEFORE.search(text) is not None
