"""The least that a Streamlit page can do."""

import streamlit as st

st.header("Slider")
st.metric("Value", st.slider("Slide"))
